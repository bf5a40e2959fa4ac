from app.demo.loopback import free_port

__all__ = ["free_port"]
