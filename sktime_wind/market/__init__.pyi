from .bids import optimal_bid as optimal_bid
from .gate import Gate as Gate
from .prices import Prices as Prices
from .steps import to_step as to_step
