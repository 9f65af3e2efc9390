"""Wind power forecasters and transformers for sktime."""

import lazy_loader

# Names load on first use, so reading a file or running `vmd` does not pay for importing torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
