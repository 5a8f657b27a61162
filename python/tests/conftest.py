import os

os.environ["WEFT_CACHE"] = "0"
os.environ["JAX_PLATFORMS"] = "cpu"
