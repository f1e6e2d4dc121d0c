"use strict";
(() => {
  const element = (id) => document.getElementById(id);
  const data = JSON.parse(element("data").textContent);
  const [across, up, colour, plot] = ["x", "y", "colour", "plot"].map(element);
  const symbols = ["circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "x"];
  const everyRow = data.names.map((_, row) => row);
  // Plotly reads a little HTML in its texts, so labels are escaped for it as well as for the page.
  const plain = (text) => String(text).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");

  if (data.axes.length === 1) {
    data.axes.unshift("Row");
    data.scores.unshift(everyRow.map((row) => row + 1));
  }
  data.axes.forEach((title, i) => [across, up].forEach((select) => select.add(new Option(title, i))));
  colour.add(new Option("none", -1));
  data.colourings.forEach((colouring, i) => colour.add(new Option(colouring.title, i)));
  up.value = 1;
  colour.value = data.coloured ? 0 : -1;

  function trace(rows, marker, detail, name) {
    return {
      type: "scatter",
      mode: "markers",
      name,
      x: rows.map((row) => data.scores[across.value][row]),
      y: rows.map((row) => data.scores[up.value][row]),
      text: rows.map((row) => plain(data.names[row]) + detail(row)),
      hoverinfo: "text",
      marker: { size: data.shown > 2000 ? 4 : 8, opacity: 0.8, ...marker },
    };
  }

  function traces(colouring) {
    if (!colouring) return [trace(everyRow, { color: data.palette[0] }, () => "")];
    const { title, values, groups } = colouring;
    if (!groups) {
      const marker = { color: values, colorscale: "Viridis", colorbar: { thickness: 12, outlinewidth: 0 } };
      return [trace(everyRow, marker, (row) => `<br>${plain(title)}: ${values[row] ?? "missing"}`)];
    }
    return groups.map((group, i) => {
      const marker = { color: data.palette[i % data.palette.length], symbol: symbols[i % symbols.length] };
      return trace(everyRow.filter((row) => values[row] === i), marker, () => `<br>${plain(group)}`, plain(group));
    });
  }

  function draw() {
    const colouring = data.colourings[colour.value];
    const axis = (select) => ({ title: { text: data.axes[select.value] }, zerolinecolor: "#b5b9c0", automargin: true });
    const layout = {
      xaxis: axis(across),
      yaxis: axis(up),
      showlegend: Boolean(colouring?.groups),
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      margin: { l: 50, r: 10, t: 30, b: 45 },
      hovermode: "closest",
      font: { family: "system-ui, sans-serif", size: 13 },
    };
    Plotly.react(plot, traces(colouring), layout, { responsive: true, displayModeBar: false, showTips: false, typesetMath: false });
  }

  [across, up, colour].forEach((select) => select.addEventListener("change", draw));
  element("reset").addEventListener("click", draw);
  draw();
})();
