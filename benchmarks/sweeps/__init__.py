"""Problems that are drawn from a seed, so that a new seed gives shapes that nobody tuned for."""
