"""The stores, embedding, recall, the context block, forgetting and transcripts."""
