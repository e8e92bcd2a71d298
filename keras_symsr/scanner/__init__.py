"""Learning a scanner's blur from scans of one page at several resolutions."""

from keras_symsr.scanner.simulator import SimulatedScanner, drawn_page

__all__ = ["SimulatedScanner", "drawn_page"]
