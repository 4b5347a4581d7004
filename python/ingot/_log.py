import logging

logger = logging.getLogger("ingot")
LEVELS = {1: logging.WARNING, 2: logging.INFO}


def log(severity: int, message: str) -> None:
    """Takes a message of the library's."""
    logger.log(LEVELS.get(severity, logging.DEBUG), "%s", message)
