"""The fitted model and its forecasts, on arrays and tensors. No sktime."""
