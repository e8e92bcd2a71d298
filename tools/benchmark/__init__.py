"""Our speed beside the peers', as ratios in one run. See docs/speed.md."""
