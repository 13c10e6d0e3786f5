"""The two devices, and the compiling and launching of the sources that they share."""
