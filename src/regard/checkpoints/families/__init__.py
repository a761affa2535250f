"""One module for each `model_type`, which defines `FAMILY`. Nothing else lists them."""
