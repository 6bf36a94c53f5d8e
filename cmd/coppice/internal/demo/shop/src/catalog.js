const products = [
  { id: "assam", name: "Assam Breakfast", kind: "black", price: 650, stock: 40 },
  { id: "earl-grey", name: "Earl Grey", kind: "black", price: 720, stock: 25 },
  { id: "sencha", name: "Spring Sencha", kind: "green", price: 980, stock: 12 },
  { id: "jasmine", name: "Jasmine Pearls", kind: "green", price: 1450, stock: 6 },
  { id: "oolong", name: "Roasted Oolong", kind: "oolong", price: 1200, stock: 0 },
  { id: "rooibos", name: "Vanilla Rooibos", kind: "herbal", price: 590, stock: 31 },
];

export function findProduct(id) {
  const product = products.find((p) => p.id === id);
  if (!product) {
    throw new Error(`No such product: ${id}`);
  }
  return product;
}

export function inStock() {
  return products.filter((p) => p.stock > 0);
}

export function search(query) {
  return inStock().filter((p) => p.name.includes(query));
}

export function kinds() {
  return [...new Set(products.map((p) => p.kind))].sort();
}
