"""A store in Postgres. Only `address` can be imported without the `postgres` extra."""
