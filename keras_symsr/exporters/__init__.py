"""Models as files for other runtimes, and as the graph that `upscale` runs."""
