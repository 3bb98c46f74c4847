// The secret, if `enqctl web` wants one. It stays in this tab, and never enters an address.
import { byId, fill } from "./dom.js";

let pending = null;

export const secret = () => sessionStorage.getItem("secret") || "";

function showForm(isShown) {
  byId("login").hidden = !isShown;
  document.body.classList.toggle("locked", isShown);
}

function prompt(resolve) {
  fill("login-problem", secret() ? "That is not the current secret." : "");
  showForm(true);
  byId("secret").focus();
  byId("login").onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem("secret", byId("secret").value.trim());
    byId("secret").value = "";
    showForm(false);
    byId("search").focus();
    pending = null;
    resolve();
  };
}

// Resolves once there is another secret to try than the one that was refused.
export function replaceSecret(refused) {
  if (!pending && refused === secret()) pending = new Promise(prompt);
  return pending;
}
