// Does what is missing between a fresh clone and a fresh build.
import { build, install, isBuilt, isInstalled } from './checkout.js';

if (!isInstalled()) {
  console.error('shoal: installing dependencies');
  install();
}
if (!isBuilt()) {
  console.error('shoal: building');
  build();
}
