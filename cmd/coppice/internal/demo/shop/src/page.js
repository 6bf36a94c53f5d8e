import { addItem, describe, load, save, total } from "./cart.js";
import { search } from "./catalog.js";
import { formatPrice } from "./money.js";

const cart = load(localStorage);
const byId = (id) => document.getElementById(id);

function productRow(product) {
  const button = document.createElement("button");
  button.textContent = "Add to cart";
  button.addEventListener("click", () => {
    addItem(cart, product.id);
    save(cart, localStorage);
    showCart();
  });
  const row = document.createElement("li");
  row.append(`${product.name}, ${formatPrice(product.price, cart.currency)} `, button);
  return row;
}

function showProducts() {
  byId("products").replaceChildren(...search(byId("search").value).map(productRow));
}

function showCart() {
  byId("summary").textContent = describe(cart);
  byId("total").textContent = formatPrice(total(cart), cart.currency);
}

byId("search").addEventListener("input", showProducts);
showProducts();
showCart();
