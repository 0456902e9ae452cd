// A link may lead into a folded part.
function reveal(hash) {
  const target = document.getElementById(decodeURIComponent(hash.slice(1)));
  for (let node = target; node; node = node.parentElement) if (node.tagName === "DETAILS") node.open = true;
  target?.scrollIntoView();
}
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);
addEventListener("beforeprint", () => document.querySelectorAll(".printed").forEach((part) => (part.open = true)));

// Each picture is stored once, for showing and for saving.
for (const link of document.querySelectorAll('a[download$=".png"]')) link.href = link.closest("figure").querySelector("img").src;

async function explore(figure) {
  const part = (selector) => figure.querySelector(selector);
  const space = JSON.parse(part("script").textContent);
  const map = part(".map"), pen = map.getContext("2d"), choice = part("select");
  const [tiles, field] = await Promise.all([space.tiles, space.field].map((source) => new Promise((done) => {
    const image = new Image();
    image.onload = () => done(image);
    image.src = source;
  })));
  const [left, right, bottom, top] = space.extent, [height, width] = space.tile;
  const place = ([x, y]) => [((x - left) / (right - left)) * map.width, ((top - y) / (top - bottom)) * map.height];
  const points = space.codes.map(place), across = tiles.width / width;
  const paste = (canvas, tile, x, side) => canvas.getContext("2d").drawImage(
    tiles, (tile % across) * width, Math.floor(tile / across) * height, width, height, x, 0, side, canvas.height);
  const key = (colour) => Object.assign(document.createElement("span"), { className: "key", style: `background: ${colour}` });

  function dot([x, y], radius, colour) {
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fillStyle = colour;
    pen.fill();
  }

  function draw(hovered) {
    pen.drawImage(field, 0, 0, map.width, map.height);
    points.forEach((point, index) => dot(point, 4, space.colours[space.labels[index]]));
    for (const curve of space.paths[choice.selectedIndex].curves) {
      pen.beginPath();
      curve.points.forEach((point) => pen.lineTo(...place(point)));
      pen.setLineDash(curve.dashed ? [10, 8] : []);
      Object.assign(pen, { strokeStyle: curve.colour, lineWidth: 4 });
      pen.stroke();
      for (const end of [0, -1]) dot(place(curve.points.at(end)), 7, "#000");
    }
    if (hovered !== undefined) {
      dot(points[hovered], 11, "#000");
      dot(points[hovered], 8, space.colours[space.labels[hovered]]);
    }
  }

  function pick() {
    part(".strips").replaceChildren(...space.paths[choice.selectedIndex].curves.flatMap((curve) => {
      const name = document.createElement("p");
      name.append(key(curve.colour), curve.name);
      const strip = Object.assign(document.createElement("canvas"), { width: curve.frames.length * width, height });
      curve.frames.forEach((tile, index) => paste(strip, tile, index * width, width));
      return [name, strip];
    }));
    draw();
  }

  function hover(event) {
    const box = map.getBoundingClientRect(), scale = map.width / box.width;
    const gaps = points.map(([x, y]) => Math.hypot(x - (event.clientX - box.left) * scale, y - (event.clientY - box.top) * scale));
    const nearest = gaps.indexOf(Math.min(...gaps)), preview = part(".hovered canvas");
    preview.getContext("2d").imageSmoothingEnabled = false;
    paste(preview, nearest, 0, preview.width);
    part("output").textContent = `Class ${space.classes[space.labels[nearest]]}, decoded from the code (${space.codes[nearest].join(", ")})`;
    draw(nearest);
  }

  part(".legend").append("Class:", ...space.classes.flatMap((name, index) => [key(space.colours[index]), name]));
  choice.append(...space.paths.map((path) => new Option(path.name)));
  choice.addEventListener("change", pick);
  for (const kind of ["pointermove", "pointerdown"]) map.addEventListener(kind, hover);
  pick();
}
document.querySelectorAll(".explorer").forEach(explore);
