/** A number of places that are filled in waves: once all are taken, none is given out until three quarters are free. */
export class Window {
  #taken = 0;
  #draining = false;

  constructor(public size: number) {}

  get isOpen(): boolean {
    return !this.#draining;
  }

  take(places: number): void {
    this.#taken += places;
    this.#draining = this.#taken >= this.size;
  }

  free(places: number): void {
    this.#taken -= places;
    if (this.#taken <= this.size / 4) this.#draining = false;
  }
}
