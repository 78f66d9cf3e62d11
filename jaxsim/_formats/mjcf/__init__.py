"""MuJoCo's XML, which is read straight into a description."""

from jaxsim._formats.mjcf.document import MjcfDocument, read_content, read_xml

__all__ = ["MjcfDocument", "read_content", "read_xml"]
