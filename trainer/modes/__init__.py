"""The training modes: quick, full and paper."""
