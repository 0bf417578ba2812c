"""Held-out outputs in closed form, the search over C and gamma, and what is calibrated on those outputs."""
