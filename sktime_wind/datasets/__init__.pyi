from .loaders import load_gefcom2012 as load_gefcom2012
from .loaders import load_gefcom2014 as load_gefcom2014
from .loaders import load_german_tso as load_german_tso
from .loaders import load_kaggle_site as load_kaggle_site
from .loaders import load_stategrid as load_stategrid
from .simulated import make_wind_farm as make_wind_farm
