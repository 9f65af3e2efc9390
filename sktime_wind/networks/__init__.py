"""Torch modules, one per block of the papers: tensors in, tensors out."""
