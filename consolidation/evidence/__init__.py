"""The checks that stand between a model's answer and a fact. The model proposes; this code decides."""
