"""What the pages share: the admin site, logging in, navigation and the home page."""
