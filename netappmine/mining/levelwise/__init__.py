"""The algorithms that enumerate itemsets one length at a time. They are plain Python, for study and comparison."""
