import { UUID } from '@lumino/coreutils';

// At 3 bytes a UTF-16 unit, a piece is far under the host's 1 MiB, and those in flight under its 4 MiB.
const PIECE_CHARS = 64 * 1024;
const MAX_CHARS_IN_FLIGHT = 8 * PIECE_CHARS;

interface IWrite {
  clientId: string;
  seq: number;
  d: string;
}

/** Typed text, kept until the host acknowledges it. Its `seq` makes a repeat harmless. */
export class Outbox {
  private readonly _clientId = UUID.uuid4();
  private _seq = 0;
  private _waiting: IWrite[] = [];
  private _inFlight: IWrite[] = [];
  private _isOpen = false;

  constructor(private readonly _send: (write: IWrite) => void) {}

  add(text: string): void {
    if (text === '\x03' && this._isOpen) {
      this._waiting = []; // Ctrl-C gives up the rest of a paste that the program is not reading.
    }
    for (let start = 0; start < text.length;) {
      const splitsPair = (text.codePointAt(start + PIECE_CHARS - 1) ?? 0) > 0xffff;
      const end = start + PIECE_CHARS + (splitsPair ? 1 : 0);
      this._waiting.push({ clientId: this._clientId, seq: ++this._seq, d: text.slice(start, end) });
      start = end;
    }
    this._flush();
  }

  open(): void {
    this._isOpen = true;
    this._flush();
  }

  /** What was in flight may or may not have arrived, so it goes again at the next `open`. */
  close(): void {
    this._isOpen = false;
    this._waiting = [...this._inFlight, ...this._waiting];
    this._inFlight = [];
  }

  acknowledge(seq: number): void {
    this._inFlight = this._inFlight.filter(write => write.seq !== seq);
    this._flush();
  }

  /** What follows a refused write is dropped with it: text with a hole in it could mean something else. */
  refuse(seq: number): void {
    this._waiting = [];
    this.acknowledge(seq);
  }

  private _flush(): void {
    let chars = this._inFlight.reduce((sum, write) => sum + write.d.length, 0);
    while (
      this._isOpen &&
      this._waiting[0] &&
      (chars < MAX_CHARS_IN_FLIGHT || this._waiting[0].d === '\x03')
    ) {
      const write = this._waiting.shift()!;
      this._inFlight.push(write);
      chars += write.d.length;
      this._send(write);
    }
  }
}
