"""The comparison models of both papers."""
