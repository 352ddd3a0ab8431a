"""The toolbox as a site's services: the handlers, the listener that offers them, and its client."""
