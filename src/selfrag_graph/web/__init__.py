"""The page and the route of `selfrag serve`."""
