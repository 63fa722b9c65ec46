"""Figures. Each function draws on Matplotlib axes and returns them."""
