"""Training: the recipe, batches, augmentation and the one loop. No sktime."""
