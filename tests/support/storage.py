import errno

from django.core.files.storage import FileSystemStorage


class SmallDisk(FileSystemStorage):
    """Has no room for a file with "full" in its name."""

    def save(self, name, content, max_length=None):
        if "full" in name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().save(name, content, max_length)
