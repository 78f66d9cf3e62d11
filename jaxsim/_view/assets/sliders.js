// The playground's sliders, and the boxes in which numbers are typed.

/** A box for a number. What is being typed in it is left alone until it is entered. */
class NumberBox {
  /** `enter` takes the number, or null if the box is empty. `refuse` takes a message. */
  constructor(input, title, enter, refuse) {
    Object.assign(this, { input, text: "", isTyping: false });
    input.oninput = () => (this.isTyping = true);
    input.onkeydown = ({ key }) => {
      if (key === "Enter") input.onblur();
    };
    input.onblur = () => {
      if (!this.isTyping) return;
      this.isTyping = false;
      const typed = input.value.trim(), value = Number(typed.replaceAll("−", "-"));
      if (Number.isFinite(value)) return enter(typed ? value : null);
      const reason = Number.isNaN(value) ? "write a plain number, such as 1.25 or 3e-4" : "that is too large";
      refuse(`${title} cannot be ${typed}: ${reason}.`);
      input.value = this.text;
    };
  }

  /** The scene keeps every digit of a file's number until it is changed. */
  show(value, digits = 6) {
    this.text = value === null ? "" : shown(value, digits).replaceAll("−", "-");
    if (this.isTyping) return;
    if (this.input.value !== this.text) this.input.value = this.text;
    this.input.style.minWidth = `calc(${this.text.length}ch + 16px)`;
  }
}

class Sliders {
  /** `set` takes a parameter's name and its new value. The groups named `controls` start open. */
  constructor(holder, controls, set, refuse) {
    Object.assign(this, { holder, controls, set, refuse, sliders: new Map(), fields: new Map(), typed: {} });
  }

  get openGroups() {
    return [...this.holder.querySelectorAll("details[open] > summary")].map((each) => each.textContent);
  }

  /** `typed` has the values that the user has set. Only a change of the sliders themselves makes them anew. */
  show({ sliders, body }, typed, isNewScene, opened) {
    const outline = JSON.stringify(sliders.map(({ name, label }) => [name, label]));
    Object.assign(this, { typed, sliders: new Map(sliders.map((slider) => [slider.name, slider])) });
    if (isNewScene || outline !== this.outline) {
      const hasControls = sliders.some(({ group }) => this.controls.includes(group));
      this.make(sliders, opened ?? (isNewScene ? (hasControls ? this.controls : [body]) : this.openGroups));
    }
    this.outline = outline;
    for (const name of this.fields.keys()) this.refresh(name);
  }

  /** A file may have thousands of parameters, so a group's sliders are made when it is opened. */
  make(sliders, opened) {
    this.fields = new Map();
    const groups = [...Map.groupBy(sliders, (slider) => slider.group)].flatMap(([name, members]) => {
      const made = () => members.map((slider) => this.field(slider));
      if (!name) return made();
      const group = element("details", { open: opened.includes(name) }, element("summary", {}, name));
      group.ontoggle = () => group.open && group.children.length === 1 && group.append(...made());
      group.ontoggle();
      return group;
    });
    this.holder.replaceChildren(...groups);
  }

  field({ name, label }) {
    const range = element("input", { type: "range", ariaLabel: label, name });
    const input = element("input", { className: "number", name, autocomplete: "off", spellcheck: false });
    const enter = (value) => (value === null ? this.refresh(name) : this.set(name, (range.value = value)));
    const box = new NumberBox(input, label, enter, this.refuse);
    range.oninput = () => {
      box.show(Number(range.value), 15);
      this.set(name, Number(range.value));
    };
    this.fields.set(name, { range, box });
    this.refresh(name);
    return element("div", { className: "slider" }, element("label", { className: "field" }, label, input), range);
  }

  refresh(name) {
    const { range, box } = this.fields.get(name), { min, max, step, value } = this.sliders.get(name);
    const isTyped = Object.hasOwn(this.typed, name), held = isTyped ? this.typed[name] : value;
    Object.assign(range, { min, max, step, value: held });
    box.show(held, isTyped ? 15 : 6);
  }
}
