"""A shop's log, with the kinds of feature that ads20k lacks."""
