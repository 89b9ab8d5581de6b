function isClassOrPrototype(value: unknown): value is object {
  if (typeof value === "function") return true;
  return typeof value === "object" && value !== null && typeof value.constructor === "function" &&
    value.constructor.prototype === value;
}

/**
 * Restores `child.__proto__ = Parent` and `= Parent.prototype`, which npm packages use for inheritance and Deno
 * disables. Unlike `--unsafe-proto`, it leaves the getter and all other values disabled, so a `"__proto__"` key in a
 * caller's JSON still cannot change a prototype.
 */
export function installProtoSetter(): void {
  const descriptor = Object.getOwnPropertyDescriptor(Object.prototype, "__proto__")!;
  Object.defineProperty(Object.prototype, "__proto__", {
    ...descriptor,
    set(value: unknown) {
      if (isClassOrPrototype(value)) Object.setPrototypeOf(this, value);
      else descriptor.set!.call(this, value);
    },
  });
}
