"""Charts: small values that draw themselves as SVG at any width."""
