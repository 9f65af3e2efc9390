"""The sktime forecasters: time indexes and column roles over the backend."""
