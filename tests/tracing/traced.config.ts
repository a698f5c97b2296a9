import "./sdk.mjs";
import config from "../configs/pipeline.config.js";

export default { ...config, templates: "../configs/templates" };
