const audio = document.querySelector("audio");
const timeAxes = [...document.querySelectorAll(".axis")];
let activeAxis = null;
function updatePlayhead() {
  for (const axis of timeAxes) {
    const fraction = (audio.currentTime - axis.dataset.start) / axis.dataset.width;
    const isActive = fraction >= 0 && fraction < 1;
    const playhead = axis.firstElementChild;
    playhead.hidden = !isActive;
    playhead.style.left = `${100 * fraction}%`;
    if (isActive && axis !== activeAxis && !audio.paused) axis.scrollIntoView({ block: "nearest" });
    if (isActive) activeAxis = axis;
  }
  if (!audio.paused) requestAnimationFrame(updatePlayhead);
}
for (const axis of timeAxes) {
  axis.addEventListener("click", (event) => {
    const bounds = axis.getBoundingClientRect();
    const offsetSeconds = (axis.dataset.width * (event.clientX - bounds.left)) / bounds.width;
    audio.currentTime = Number(axis.dataset.start) + offsetSeconds;
  });
}
audio.addEventListener("play", updatePlayhead);
audio.addEventListener("seeked", () => {
  if (audio.paused) updatePlayhead();
});
