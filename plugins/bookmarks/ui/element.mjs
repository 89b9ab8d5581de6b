// @ts-check

/**
 * Creates an element. Children that are strings become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} properties
 * @param {(Node | string)[]} children
 */
export function createElement(tag, properties, ...children) {
  const node = document.createElement(tag);
  Object.assign(node, properties).append(...children);
  return node;
}
