"""Files and data frames in, coded columns out."""
