import '../lib/xterm.css';
import './base.css';
import './cell.css';
import './sidebar.css';
import './sweep.css';
