"""A Brief as HTML, PDF, Slack blocks and text. Renderers compute nothing."""
