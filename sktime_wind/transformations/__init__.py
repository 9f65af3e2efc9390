"""The sktime transformers."""
