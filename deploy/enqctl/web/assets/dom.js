// Building the document. Users' text reaches it only as text nodes and as values of attributes.

const WILDCARD = "\uffff";
const SPECIAL = /([\uffff\p{Cc}\p{Cf}\p{Zl}\p{Zp}])/u;

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

export const badge = (tone, text) => element("span", `badge ${tone}`, text);
export const aside = (...children) => element("div", "quiet", ...children);

// A wildcard shows as a marked @, and an invisible character as its escape.
export function usersText(text, className = "key") {
  const escape = (letter) => `\\u${letter.codePointAt(0).toString(16).padStart(4, "0")}`;
  const parts = text.split(SPECIAL).map((part, index) =>
    index % 2 ? element("span", "special", part === WILDCARD ? "@" : escape(part)) : part);
  return element("span", className, ...parts);
}

function copyAttributes(node, model) {
  for (const name of node.getAttributeNames()) {
    if (!model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
}

// As replaceChildren, but it changes only what differs. So the focus and a selection survive a
// refresh, and a screen reader announces nothing twice.
export function update(parent, children) {
  children.forEach((child, index) => {
    const model = typeof child === "string" ? document.createTextNode(child) : child;
    const node = parent.childNodes[index];
    if (!node) {
      parent.append(model);
    } else if (node.nodeName !== model.nodeName) {
      node.replaceWith(model);
    } else if (node.nodeType === Node.TEXT_NODE) {
      if (node.data !== model.data) node.data = model.data;
    } else {
      copyAttributes(node, model);
      update(node, [...model.childNodes]);
    }
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

export const fill = (id, ...children) => update(byId(id), children);
