"""The learners of Kaelbling (1994) and of Ackley and Littman (1989), one to a file."""
