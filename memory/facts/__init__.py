"""Facts: how claims become facts, which of them hold, and the graph that links them."""
