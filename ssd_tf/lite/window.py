"""A desktop window for the preview. It uses Tk, because OpenCV's headless build has no windows."""

from typing import Any

from ssd_tf.errors import UserError
from ssd_tf.lite.images import resize
from ssd_tf.lite.preview import Preview
from ssd_tf.lite.reporting import describe
from ssd_tf.lite.stream import Result

SCREEN_SHARE = 0.85


class Window:
    """Must be made and refreshed on the main thread, which macOS insists on."""

    def __init__(self, preview: Preview):
        try:
            import tkinter
        except ImportError:
            raise UserError("a window needs Tk; run `sudo apt install python3-tk`, or use --serve.") from None
        try:
            self._root = tkinter.Tk(className="ssd-tf")
        except tkinter.TclError:
            raise UserError("there is no display for a window; use --serve or --save instead.") from None
        self.is_open = True
        self._preview = preview
        self._shown: Result | None = None
        self._picture = tkinter.PhotoImage(master=self._root)
        tkinter.Label(self._root, image=self._picture, borderwidth=0).pack(expand=True)
        self._root.protocol("WM_DELETE_WINDOW", self._dismiss)
        for key in ("q", "<Escape>"):
            self._root.bind(key, self._dismiss)

    def refresh(self) -> None:
        result = self._preview.latest
        if result and result is not self._shown and self._root.state() != "iconic":
            self._shown = result
            self._show(result)
        self._root.update()

    def _show(self, result: Result) -> None:
        width, height = result.frame.size
        room = min(self._root.winfo_screenwidth() / width, self._root.winfo_screenheight() / height)
        scale = min(1, SCREEN_SHARE * room)
        width, height = max(1, round(width * scale)), max(1, round(height * scale))
        pixels = resize(result.annotated(), width, height)
        ppm = b"P6 %d %d 255\n" % (width, height) + pixels.tobytes()
        self._picture.configure(data=ppm, format="ppm", width=width, height=height)
        counts = describe(result.detections.counts())
        self._root.title(f"{counts} - {self._preview.status()['fps']} frames a second - ssd-tf")

    def _dismiss(self, _event: Any = None) -> None:
        self.is_open = False

    def close(self) -> None:
        self._root.destroy()
