/** The workflow types that a Belayer worker runs. Every function exported here becomes one. */
export { belayerErrand } from './errand.js';
export { belayerLight } from './lights/light.js';
export { belayerNotice } from './notice.js';
export { belayerRequest } from './request.js';
export { belayerTask } from './task.js';
