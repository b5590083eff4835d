import { createRoot } from 'react-dom/client';
import { completeSignIn } from './api/session.js';
import { App } from './shell/app.js';
import './styles/index.css';

const root = document.getElementById('root');
if (root) createRoot(root).render(<App arrival={completeSignIn()} />);
