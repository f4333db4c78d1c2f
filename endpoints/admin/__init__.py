from endpoints.admin import endpoint, token

__all__ = ["endpoint", "token"]
