"""What the papers' learners share: input bits, terms, situations and statistics."""
