"""The output of DFT codes, one module each. Each opens with why no library's reader will do."""
