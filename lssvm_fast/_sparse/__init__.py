"""Sparse LS-SVMs: choosing the support vectors, and fitting them to rows that stream past in blocks."""
