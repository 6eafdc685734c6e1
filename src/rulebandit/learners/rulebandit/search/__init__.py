"""The search for terms: propose conjunctions, then sample which belong in the model."""
